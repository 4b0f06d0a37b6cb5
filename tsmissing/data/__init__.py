"""Tables, files, time grids and units. Nothing below this layer knows pandas."""
