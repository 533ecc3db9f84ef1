"""From a stream of sound to the wearer's turns."""
