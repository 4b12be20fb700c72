"""Reference models, and the running of them under a contract."""
