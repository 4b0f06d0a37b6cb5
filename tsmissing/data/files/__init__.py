"""From a file as people save it to `Readings`: cells, then a sheet, then times and numbers."""
