"""The pages that clinicians and administrators use."""
