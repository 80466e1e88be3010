from nightround.cli import main

main()
