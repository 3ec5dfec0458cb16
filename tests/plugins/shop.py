"""Tools on a plain `Environment`."""

from typing import NamedTuple

from forgerl_envs import Environment, Params, StopReason, Transition, View, read_tool_call


def tool(name, description, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = [
    tool("price", "Look up an item's price.", item={"type": "string"}),
    tool("pay", "Pay, and leave.", cents={"type": "integer"}),
]


class Visit(NamedTuple):
    item: str
    cents: int
    results: tuple[str, ...] = ()


class Shop(Environment):
    name = "shop"
    params_type = Params

    async def reset(self, params, effects):
        item, cents = params.key.fold("item").below(10**9), params.key.fold("cents").below(9000)
        return Visit(f"item{item}", 1000 + cents)

    def list_tools(self, state):
        return TOOLS

    def observe(self, state):
        task = f"Pay for {state.item}. Call price(item) or pay(cents)."
        return View("\n".join([task, *state.results]))

    async def step(self, state, text, effects):
        match read_tool_call(text, TOOLS):
            case ("pay", {"cents": cents}) if cents == state.cents:
                return Transition(state, {"paid": 1.0}, "Thank you.", StopReason.SOLVED, True)
            case ("pay", _):
                return Transition(state, {"paid": 0.0}, "Wrong amount.", StopReason.FAILED)
            case ("price", {"item": state.item}):
                result = f"{state.item} costs {state.cents} cents."
            case _:
                result = "Call price with the item's name, or pay."
        state = state._replace(results=(*state.results, result))
        stop_reason = StopReason.STEP_LIMIT if len(state.results) == 5 else None
        return Transition(state, {"paid": 0.0}, result, stop_reason)

    async def oracle(self, state, effects):
        seen = any(str(state.cents) in result for result in state.results)
        return f"pay({state.cents})" if seen else f"price({state.item!r})"
