apiVersion: v2
name: queqiao
description: Gives Xiaozhi voice agents the tools of any MCP server or HTTP API
version: 0.2.0
# The sleep hook that delays a stop needs 1.30.
kubeVersion: ">=1.30.0-0"
