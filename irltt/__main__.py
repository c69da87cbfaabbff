import sys

from irltt.cli import main

sys.exit(main())
