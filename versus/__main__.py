from versus.cli.main import main

main()
