import sys

from tsmissing.cli import main

sys.exit(main())
