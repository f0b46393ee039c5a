"""Product pictures, drawn as SVG so that the demo needs no network."""

from pickwell_cli.demo.designs import Colour, Design

FINISHES = (
    "",
    '<path d="M0 134h200v40H0z" fill="#e0c9a9"/>',
    '<path d="M100 0v200" stroke="#fff" stroke-width="200" stroke-dasharray="3 11" opacity=".45"/>',
    '<path d="M0 100h200" stroke="#000" stroke-width="200" stroke-dasharray="2 7" opacity=".1"/>',
)


def draw(design: Design, colour: Colour, finish: int) -> str:
    return f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 200" color="{colour.paint}">
<linearGradient id="light"><stop stop-color="#fff" stop-opacity=".22"/><stop offset=".45" stop-color="#fff" \
stop-opacity="0"/><stop offset=".6" stop-opacity="0"/><stop offset="1" stop-opacity=".2"/></linearGradient>
<clipPath id="body"><path d="{design.outline}"/></clipPath>
<path d="M0 0h200v200H0z" fill="{colour.backdrop}"/><path d="M0 158h200v42H0z" fill="currentColor" opacity=".1"/>
<ellipse cx="102" cy="165" rx="52" ry="4" opacity=".1"/>
{design.behind}<path d="{design.outline}" fill="currentColor"/>
<g clip-path="url(#body)">{FINISHES[finish % len(FINISHES)]}</g>
<path d="{design.outline}" fill="url(#light)"/>{design.in_front}
</svg>
"""
