// Both packages listen on every interface. Preloaded, this keeps them to loopback.
const { Server } = require("node:net");
const listen = Server.prototype.listen;

Server.prototype.listen = function (port, ...rest) {
  if (!/^\d+$/.test(String(port))) throw new Error("Only a plain port can be kept to loopback");
  // Given a host, Node binds only after a lookup, and the suite reads the port at once. A bound handle needs none.
  const handle = require("node:net")._createServerHandle("127.0.0.1", Number(port), 4);
  if (typeof handle === "number") throw new Error(`Cannot listen on port ${port}`);
  return listen.call(this, handle, ...rest.filter((one) => typeof one === "function"));
};
