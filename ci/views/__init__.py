"""Shows results and recorded runs. A view gives no verdict."""
