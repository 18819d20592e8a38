from packjob.cli.main import start

start()
