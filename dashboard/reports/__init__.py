"""Self-contained HTML reports, one module for each kind."""
