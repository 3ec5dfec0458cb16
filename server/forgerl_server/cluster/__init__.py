"""The server on Ray Serve.

Each episode lives on one replica, which its id names, and each replica runs the ordinary app. Ray's
proxy hands a request to any of the stateless routers, which passes it on to that replica. Only
`launch`, `deployments` and `curricula` import Ray.
"""
