"""How bundles do on a corpus, as a device runs them."""
