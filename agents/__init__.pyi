from .formula import Formula as Formula
from .formula_agent import FormulaAgent as FormulaAgent
