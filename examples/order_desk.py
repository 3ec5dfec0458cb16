"""A small environment with tools: look up a customer's order, track it, and answer.

forgerl train training/configs/order_desk.yaml
"""

from dataclasses import dataclass, replace

from forgerl_envs import Environment, Params, StopReason, Transition, View, read_tool_call

NAMES = {
    "train": ["Ada", "Boris", "Chen", "Dina", "Emil", "Farah", "Gus", "Hana", "Ivo", "Jade"],
    "validation": ["Kofi", "Lena", "Milo", "Nora"],
    "test": ["Omar", "Pia", "Quinn", "Rosa", "Sven", "Tara"],
}
CITIES = ["Oslo", "Lima", "Cairo", "Perth", "Quito", "Hanoi", "Turin", "Accra", "Kyoto", "Porto"]
ITEMS = ["lamp", "kettle", "chair", "radio", "clock", "rug", "mirror", "toaster"]
INSTRUCTIONS = "Find the order, track it, and then call `answer` with the city."
MAX_CALLS = 4


def tool(name: str, description: str, argument: str, kind: str) -> dict:
    parameters = {"type": "object", "properties": {argument: {"type": kind}}}
    function = {"name": name, "description": description}
    return {
        "type": "function",
        "function": function | {"parameters": parameters | {"required": [argument]}},
    }


TOOLS = [
    tool("find_order", "List a customer's orders.", "customer", "string"),
    tool("track_order", "Say where an order went.", "order", "integer"),
    tool("answer", "Give the final answer.", "city", "string"),
]


@dataclass(frozen=True)
class Desk:
    customer: str
    orders: tuple[tuple[int, str, str], ...]
    """The number, item and city of each. The question is about the first."""
    results: tuple[str, ...] = ()

    @property
    def found(self) -> int:
        """How many of the two facts the results show: the order's number, and its city."""
        number = self.orders[0][0]
        facts = (f": order {number}", f"Order {number} went")
        return sum(any(fact in result for result in self.results) for fact in facts)


class OrderDesk(Environment[Params, Desk]):
    name = "order_desk"
    params_type = Params

    async def reset(self, params, effects):
        rng = params.key.rng()
        columns = range(1000, 10000), ITEMS, CITIES
        orders = zip(*(rng.sample(column, 3) for column in columns), strict=True)
        return Desk(rng.choice(NAMES[params.split]), tuple(orders))

    def list_tools(self, state):
        return TOOLS

    def observe(self, state):
        question = f"To which city did {state.customer}'s {state.orders[0][1]} go?"
        return View("\n".join([f"{question} {INSTRUCTIONS}", *state.results]))

    async def step(self, state, text, effects):
        call = read_tool_call(text, TOOLS)
        if call is None:
            return Transition(state, {"correct": 0.0}, "That is no tool call.", StopReason.FAILED)
        if call.tool == "answer":
            won = call.arguments == {"city": state.orders[0][2]}
            stop = StopReason.SOLVED if won else StopReason.FAILED
            return Transition(state, {"correct": float(won)}, "", stop, won)
        result = self.look_up(state, *call)
        after = replace(state, results=(*state.results, result))
        stop = StopReason.STEP_LIMIT if len(after.results) == MAX_CALLS else None
        return Transition(after, {"progress": (after.found - state.found) / 4}, result, stop)

    def look_up(self, state, name, arguments):
        if (name, arguments) == ("find_order", {"customer": state.customer}):
            return "; ".join(f"{item}: order {number}" for number, item, _ in sorted(state.orders))
        for number, _, city in state.orders:
            if (name, arguments) == ("track_order", {"order": number}):
                return f"Order {number} went to {city}."
        return "Nothing was found."

    async def oracle(self, state, effects):
        number, _, city = state.orders[0]
        calls = (
            f"find_order(customer={state.customer!r})",
            f"track_order(order={number})",
            f"answer(city={city!r})",
        )
        return calls[state.found]
