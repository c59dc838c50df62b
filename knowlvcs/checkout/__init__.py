"""The code beside the memory: its git repository, and running git in it."""
