from samesong.cli import main

main()
