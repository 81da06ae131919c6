"""`python -m calcheck`."""

from calcheck.cli.launch import main

if __name__ == "__main__":
    main()
