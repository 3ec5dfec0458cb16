from forgerl_cli.main import main

main()
