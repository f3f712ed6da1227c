from drpixel.cli import main

main()
