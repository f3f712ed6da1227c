# Invented papers. A page is a list of blocks; a question belongs to the block that answers it.
# The numbers of a chart or table appear nowhere in the prose.
- doc: kestrel-sparse-attention
  title: "Kestrel: Routing Attention to the Passages That Matter"
  venue: Workshop on Efficient Language Models
  pages:
    - - heading: Abstract
      - text: >-
          Full attention spends most of its time on tokens that never affect the output. Kestrel is a sparse
          attention layer that scores fixed blocks of the context with a small router and attends only to the
          best of them. It can be added to a trained model with brief fine-tuning, keeps its accuracy on
          long-document question answering, and decodes faster than windowed and hashed attention.
      - heading: 1 Introduction
      - text: >-
          Language models are asked to read whole contracts, code bases and books. The cost of attention grows
          with the square of the input, and the cache of keys and values soon outgrows the weights themselves.
          Earlier sparse patterns are fixed in advance: a sliding window sees only what is near, and hashing
          groups tokens without regard to the question being asked.
      - text: >-
          We start from a simple observation. When a model answers a question about a long document, nearly all
          of its attention falls on a handful of contiguous passages, and those passages can be recognised from
          their mean key alone. A router that learns to recognise them makes the rest of the context free.
      - text: >-
          This paper describes the router and its training, compares it with three established attention
          patterns under an equal budget, and measures what the savings amount to on real hardware.
    - - heading: 2 Method
      - text: >-
          The context is cut into blocks of equal length, each summarised by the mean of its keys. For every
          query the router ranks these summaries and keeps the best few, together with the most recent block.
          Attention inside the chosen blocks is exact, so no new kernel is needed beyond a gather.
      - text: >-
          The router is trained to imitate the attention of the dense model. We fine-tune Kestrel with the
          Adafactor optimizer for 12,000 steps, holding the remaining weights fixed for the first tenth of the
          run. A balancing term stops the router from choosing the opening block for every query.
        questions:
          Which optimizer is used to fine-tune Kestrel?: Adafactor
          For how many steps is Kestrel fine-tuned?: "12,000"
      - heading: 3 Experimental setup
      - text: >-
          All methods start from the same checkpoint and see the same data. Each may attend to one eighth of the
          context. We evaluate on three collections of long documents with questions whose evidence is spread
          through the text, and report the mean of five seeds.
    - - heading: 4 Results
      - text: >-
          Table 1 compares accuracy under the shared budget. The sliding window fails whenever the evidence lies
          far from the question, which is usual in novels. Hashing does better but varies between seeds.
      - caption: "Table 1: Accuracy (%) of each attention pattern on long-document question answering."
        table:
          - [Method, Contracts, Novels, Manuals]
          - [Sliding window, "58.2", "41.7", "63.5"]
          - [Hashed, "64.9", "52.3", "66.1"]
          - [Strided, "61.4", "49.8", "67.0"]
          - [Kestrel, "73.6", "68.4", "75.2"]
        questions:
          What accuracy does Kestrel reach on Novels?: "68.4"
          What is the accuracy of hashed attention on Contracts?: "64.9"
      - text: >-
          The learned router is ahead on every collection. Its remaining errors are mostly questions that need a
          count over the whole document, for which no small set of blocks is enough.
    - - heading: 5 Speed
      - text: >-
          Figure 1 shows decoding throughput on a single accelerator with a full context. Routing adds one small
          matrix product to each layer, which is repaid many times over by the keys that are never read.
      - caption: "Figure 1: Decoding throughput of each attention pattern, in tokens per second."
        chart: {kind: bar, unit: Tokens per second, values: {Dense: 46, Hashed: 118, Strided: 153, Kestrel: 287}}
        questions:
          What is the decoding throughput of Kestrel in tokens per second?: "287"
      - heading: 6 Conclusion
      - text: >-
          A small learned router recovers most of what fixed sparse patterns lose. We have not studied tasks that
          aggregate over a whole document, and expect them to need a different mechanism.

- doc: reefnet-coral-surveys
  title: "ReefNet: Mapping Coral Bleaching from Towed Cameras"
  venue: Letters in Marine Remote Sensing
  pages:
    - - heading: Abstract
      - text: >-
          Diver surveys of coral bleaching are accurate but cover little ground. We present ReefNet, a
          segmentation model for video from cameras towed behind a small boat, and use it to map four reefs
          through one warm season. The model agrees closely with diver transects and shows that bleaching
          differed sharply between neighbouring sites.
      - heading: 1 Introduction
      - text: >-
          Marine heatwaves now return faster than many reefs can recover. Managers need to know within weeks which
          sites have bleached, yet satellites cannot tell pale coral from sand, and a team of divers covers a few
          hundred metres in a day. Towed cameras fill the gap in scale, but produce more video than anyone can
          watch.
      - text: >-
          Underwater video is hard to segment. Water absorbs red light, so the same colony looks different at
          every depth, and sunlight focused by waves sweeps bright bands across the sea floor. We correct colour
          from the measured range to the bottom and combine overlapping frames before classifying them.
    - - heading: 2 Data collection
      - text: >-
          The camera sled was towed from the research vessel Petrel at a steady walking pace, two metres above the
          reef. An echo sounder on the sled recorded its height, and a surface buoy its position. Surveys took
          place in the morning, before the wind raised sediment.
        questions:
          From which research vessel was the ReefNet camera sled towed?: Petrel
      - text: >-
          The ReefNet training set holds 8,450 labelled frames. Frames from one tow are never divided between
          training and testing, since neighbouring frames show the same colonies.
        questions:
          How many labelled frames are in the ReefNet training set?: "8,450"
      - caption: "Table 1: The four survey sites, with mean depth, length of tow and peak water temperature."
        table:
          - [Site, Depth (m), Tow length (km), Peak temperature (°C)]
          - [North Spur, "6.5", "14.2", "31.4"]
          - [Turtle Bank, "11.0", "9.7", "30.1"]
          - [Long Lagoon, "3.8", "21.6", "32.3"]
          - [Outer Wall, "17.5", "7.9", "29.2"]
        questions:
          What was the peak water temperature at Turtle Bank?: "30.1"
    - - heading: 3 Results
      - text: >-
          Bleaching began in the shallows and spread downwards over six weeks. Figure 1 gives its extent at the
          end of the season. Sites flushed by cool water on each tide were largely spared, although they lie only
          a short distance from the worst affected one.
      - caption: "Figure 1: Share of coral cover that was bleached at each site at the end of the season."
        chart:
          kind: barh
          unit: Bleached cover (%)
          values: {North Spur: 44, Turtle Bank: 27, Long Lagoon: 71, Outer Wall: 12}
        questions:
          Which site had the largest share of bleached coral cover?: Long Lagoon
          What percentage of the coral cover was bleached at North Spur?: "44"
      - heading: 4 Discussion
      - text: >-
          The model confuses recently dead coral with bleached coral until algae settle on it, so surveys late in
          an event overstate what may still recover. Repeating each tow after a month would separate the two.

- doc: sodium-cell-ageing
  title: Electrolyte Additives Slow the Ageing of Sodium-Ion Cells
  venue: Reports on Energy Storage
  pages:
    - - heading: Abstract
      - text: >-
          Sodium-ion cells avoid scarce metals but lose capacity faster than their lithium counterparts. We cycle
          pouch cells with three electrolyte additives and a control, and follow their capacity, resistance and
          gas production. One additive forms a thin, stable film on the anode and greatly extends the life of the
          cell at little cost.
      - heading: 1 Introduction
      - text: >-
          Stationary storage values price and lifetime above weight, which makes sodium an attractive carrier of
          charge. Its weakness is the film that forms on the anode during the first cycles. Sodium salts dissolve
          more readily than lithium salts, so the film is rebuilt again and again, and each repair consumes
          electrolyte and charge.
      - text: >-
          Additives that decompose before the solvent can lay down a less soluble film. Most reports test them in
          coin cells flooded with electrolyte, which hides the cost of repair. We use pouch cells with the lean
          filling of a commercial product.
    - - heading: 2 Cell preparation
      - text: >-
          The hard carbon for the anodes was made from walnut shells, which were washed, ground and heated under
          argon. Cathodes were a layered oxide of sodium, iron and manganese. Electrodes were dried overnight in a
          vacuum, and the cells were filled and sealed in a dry room.
        questions:
          What was the hard carbon for the sodium-ion anodes made from?: walnut shells
      - text: >-
          After three slow formation cycles, the pouch cells were cycled in a chamber held at 35 degrees Celsius.
          Every hundredth cycle was a slow check of capacity, followed by a measurement of impedance.
        questions:
          At what temperature were the sodium-ion pouch cells cycled?: "35"
      - caption: "Table 1: Internal resistance and gas volume of the cells after cycling, by additive."
        table:
          - [Additive, Resistance (mΩ), Gas volume (mL), Cost ($/kWh)]
          - [None, "96", "2.8", "0.0"]
          - [VC, "74", "1.9", "1.3"]
          - [FEC, "52", "0.6", "2.1"]
          - [DTD, "67", "1.4", "3.7"]
        questions:
          What gas volume did the cells with the DTD additive produce?: "1.4"
    - - heading: 3 Capacity fade
      - text: >-
          Figure 1 follows the capacity of the cells through the test. All lose a little in the first cycles while
          the film forms. After that the curves part, and the weakest cells fade ever faster as their electrolyte
          runs dry.
      - caption: "Figure 1: Capacity retention over 1,000 cycles for each electrolyte additive."
        chart:
          kind: line
          unit: Capacity retention (%)
          across: Cycle
          at: [0, 200, 400, 600, 800, 1000]
          values:
            FEC: [100, 97, 96, 94, 93, 91]
            DTD: [100, 95, 92, 89, 86, 82]
            VC: [100, 94, 89, 84, 79, 73]
            None: [100, 91, 84, 76, 67, 55]
        questions:
          Which electrolyte additive has the highest capacity retention after 1,000 cycles?: FEC
      - heading: 4 Conclusion
      - text: >-
          The choice of additive matters more in lean cells than coin-cell studies suggest. Whether the benefit
          survives freezing temperatures remains to be tested.

- doc: night-bus-ridership
  title: Who Rides the Night Bus? Evidence from a Fare-Free Trial
  venue: Papers in Urban Transport
  pages:
    - - heading: Abstract
      - text: >-
          Night buses are often thought of as a service for people going out. We combine passenger counts with an
          on-board survey during a trial in which night fares were abolished, and ask who travels, why, and what
          they would otherwise have done. Ridership rose on every route, and most of the new trips replaced long
          walks rather than taxi rides.
      - heading: 1 Introduction
      - text: >-
          Hospitals, warehouses and bakeries work through the night, but timetables are drawn up for the day.
          Because few people travel after midnight, night services are the first to be cut, and little is known
          about those who depend on them. Ticket data say where a passenger boarded and nothing about the reason.
      - text: >-
          The fare-free trial ran for 26 weeks on all four night routes of a mid-sized port city. Daytime fares
          did not change, which lets the last evening services act as a comparison.
        questions:
          For how many weeks did the fare-free night bus trial run?: "26"
    - - heading: 2 Ridership
      - text: >-
          Boardings were counted by infrared sensors above the doors, and checked against manual counts on a
          sample of nights. Table 1 compares the trial with the same weeks of the year before. Growth was
          strongest where the route serves large employers with shifts that end after midnight.
        questions:
          What kind of sensors counted boardings on the night buses?: infrared
      - caption: "Table 1: Mean boardings per night on each route, before and during the trial."
        table:
          - [Route, Before, During, Stops]
          - [Harbour, "412", "689", "23"]
          - [Airport, "655", "802", "17"]
          - [University, "538", "731", "29"]
          - [Hospital, "297", "574", "31"]
        questions:
          How many boardings per night did the Airport route have during the trial?: "802"
      - text: >-
          Evening services, which kept their fares, carried about as many passengers as in the previous year. We
          therefore attribute the growth at night to the trial and not to a general trend.
    - - heading: 3 Why people travel
      - text: >-
          Passengers were handed a short questionnaire as they boarded. Figure 1 shows the purposes that they
          gave. The pattern held on every night except Saturday, and did not depend on the weather.
      - caption: "Figure 1: Purpose of night bus trips, as a share of survey responses."
        chart: {kind: pie, values: {Work: 47, Leisure: 29, Study: 15, Care: 9}}
        questions:
          What share of night bus trips had leisure as their purpose?: "29"
      - heading: 4 Conclusion
      - text: >-
          The lost fares were a small part of the cost of running the service. A city that wants to help its
          lowest-paid residents could do worse than to begin after midnight.

- doc: alpine-bumblebees
  title: Bumblebee Foraging Along an Alpine Gradient
  venue: Notes in Mountain Ecology
  scanned: [3]
  pages:
    - - heading: Abstract
      - text: >-
          As mountains warm, flowers open earlier and pollinators move uphill. We followed marked bumblebees in
          meadows from the valley floor to the snow line, recorded which plants they visited, and compared our
          counts with an archived survey of the same slopes. Foraging trips lengthen with altitude, and the
          highest colonies depend on very few plants.
      - heading: 1 Introduction
      - text: >-
          Bumblebees fly in cold that grounds other insects, and so do most of the pollination above the tree
          line. Their colonies store food for only a few days. A gap in flowering that a honeybee hive would
          hardly notice can therefore end a bumblebee colony's season.
      - text: >-
          Workers were caught at the nest entrance, cooled briefly, and marked with numbered tags fixed with
          shellac. In all we tagged 1,260 workers, and timed their departures and returns with a camera at each
          nest.
        questions:
          How many bumblebee workers were tagged?: "1,260"
    - - heading: 2 Flower visits
      - text: >-
          We walked fixed transects in each meadow twice a week and noted every visit by a marked bee. Figure 1
          sums the visits over the summer. The ranking follows the amount of nectar in a flower more closely than
          the abundance of the plant.
      - caption: "Figure 1: Number of visits by marked bumblebees to each plant over the summer."
        chart:
          kind: bar
          unit: Visits
          values: {Clover: 342, Gentian: 198, Thistle: 516, Monkshood: 127, Willow: 264}
        questions:
          Which plant received the most visits from marked bumblebees?: Thistle
      - heading: 3 Discussion
      - text: >-
          High colonies have little to fall back on when their main plant flowers early. Mowing the upper meadows
          in strips, and not all at once, would shorten the gap at almost no cost to farmers.
    - - heading: "Appendix: the archived survey"
      - text: >-
          This page is reproduced from the field station's typed annual report. The original survey of the slopes
          was carried out in 1974, on foot, between the melting of the snow and the first frost.
      - text: >-
          The highest bumblebee nest of the archived survey was found at an altitude of 2,730 metres, in an
          abandoned marmot burrow on a slope facing south. No queens were seen above the moraine. Heavy rain
          prevented counts during the second week of August.
        questions:
          At what altitude was the highest bumblebee nest of the archived survey found?: "2,730"
      - text: >-
          Specimens were pinned and placed in the station's cabinet. The counts should be repeated every ten
          years along the same paths, which are marked with cairns.
