"""A name that would be markup, a formula or a command in any format that did not keep it as text."""

NASTY = "=1+1 <img src=x onerror=alert(1)></svg> | *b* [l](http://x.invalid) `$(id)` ' \" \x1b[31m[/red]"
SHOWN = NASTY.replace("\x1b", "\ufffd")
