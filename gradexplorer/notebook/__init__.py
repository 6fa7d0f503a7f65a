"""The widget, the magics and the live view, and what they need of IPython and marimo."""
