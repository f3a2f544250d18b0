from secondsig.cli import main

main()
