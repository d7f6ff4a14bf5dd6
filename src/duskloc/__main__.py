"""`python -m duskloc`."""

from duskloc.cli import main

raise SystemExit(main())
