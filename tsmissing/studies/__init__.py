"""Work that takes many fits: collections, model selection and backtests."""
