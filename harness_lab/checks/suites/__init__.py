"""The stock checks that each layer gets without being asked, one file a layer.

Logs, spans, the proxy and the framework adapters all take their checks from here. A suite has a
part for each thing that a source can see: an output alone, a hook's input, or the whole talk.
"""
