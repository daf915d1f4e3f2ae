"""From log files to events, query counts and click sessions."""
