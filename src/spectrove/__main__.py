from spectrove.cli.main import main

raise SystemExit(main())
