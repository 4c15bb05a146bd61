from protpair.cli.main import main

main()
