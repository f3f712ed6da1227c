"""The root of all settings. The defaults are the `cpu` profile."""

from dataclasses import dataclass, field

from drpixel.config.agent import AgentSettings
from drpixel.config.arxiv import ArxivSettings
from drpixel.config.chat import ChatSettings
from drpixel.config.corpus import EmbedderSettings, IngestSettings, RenderSettings, SearchSettings
from drpixel.config.evaluation import BaselineSettings, EvalSettings, JudgeSettings
from drpixel.config.limits import LimitSettings
from drpixel.config.questions import QuestionSettings
from drpixel.config.service import RemoteSettings, ServiceSettings
from drpixel.config.training import RolloutSettings, StudentSettings, TeacherSettings, TrainSettings, WeightSettings


@dataclass
class Settings:
    profile: str = "cpu"
    render: RenderSettings = field(default_factory=RenderSettings)
    embedder: EmbedderSettings | None = field(default_factory=EmbedderSettings)
    ingest: IngestSettings = field(default_factory=IngestSettings)
    arxiv: ArxivSettings = field(default_factory=ArxivSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    reader: ChatSettings = field(default_factory=ChatSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    eval: EvalSettings = field(default_factory=EvalSettings)
    baselines: BaselineSettings = field(default_factory=BaselineSettings)
    judge: JudgeSettings = field(default_factory=JudgeSettings)
    limits: LimitSettings = field(default_factory=LimitSettings)
    questions: QuestionSettings = field(default_factory=QuestionSettings)
    teacher: TeacherSettings = field(default_factory=TeacherSettings)
    rollouts: RolloutSettings = field(default_factory=RolloutSettings)
    student: StudentSettings = field(default_factory=StudentSettings)
    weights: WeightSettings = field(default_factory=WeightSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    service: ServiceSettings = field(default_factory=ServiceSettings)
    remote: RemoteSettings = field(default_factory=RemoteSettings)
