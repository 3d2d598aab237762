import sys

from spamd.cli.main import main

sys.exit(main())
