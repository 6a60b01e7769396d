"""`ci coverage`: what is really tested."""
