from backlog.mcp.cli import main

main()
