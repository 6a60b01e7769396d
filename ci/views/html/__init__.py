"""`ci report`: the data of the HTML report is made here, and drawn by the scripts in templates."""
