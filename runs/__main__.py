"""`python -m learnscape.runs` is the `learnscape` command."""

from learnscape.runs.cli import main

if __name__ == "__main__":
    main()
