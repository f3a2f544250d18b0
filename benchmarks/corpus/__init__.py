"""Model-labelled cheats and honest changes, written without sight of the rules that judge them."""
