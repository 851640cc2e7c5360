"""The views that the report and the status page share, and the status page's server side."""
