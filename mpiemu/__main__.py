from mpiemu.cli.main import main

main()
