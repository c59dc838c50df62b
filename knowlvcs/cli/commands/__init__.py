"""The commands, a folder for each subject and a module for each family."""
