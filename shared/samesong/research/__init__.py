"""The published methods, evaluation on labelled sets, and the export of data sets."""
