from spectrove.cli.main import console

raise SystemExit(console())
