"""The agent in a browser tab, under Pyodide. static/ gives it microphone, storage, socket and screen."""
