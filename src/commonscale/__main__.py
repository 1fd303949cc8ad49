from commonscale.cli import main

main()
