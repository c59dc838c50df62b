"""Reading what teams already have: decision records, rule files and the memory of other tools."""
