"""One module for each executable: it loads a stage, and wires it to its inputs and outputs."""
