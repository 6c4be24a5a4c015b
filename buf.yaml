version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  ignore: [proto/buf]
  # Methods return the resource itself, so that REST replies need no wrapper.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
breaking:
  use: [FILE]
  ignore: [proto/buf]
