"""The HTML report: its data is made here, and drawn by the scripts in templates/report."""
