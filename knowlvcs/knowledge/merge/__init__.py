"""The rules by which two versions of a record become one."""
