"""One class a library. Its method `case_ROW` says how it does that row, if it can."""
