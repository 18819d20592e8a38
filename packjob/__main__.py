from packjob.cli.main import main

main()
