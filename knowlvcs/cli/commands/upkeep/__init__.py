"""Commands that report on a store, mend it and clear it out."""
