"""The app: both worlds in the browser. See docs/app.md."""
