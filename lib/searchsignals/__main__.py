from searchsignals.cli import main

main()
