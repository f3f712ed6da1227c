"""The retriever and the agent as a service: HTTP, a chat API, MCP and a web page, on Ray Serve."""
